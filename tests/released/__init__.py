"""What earlier releases promised. See README.md here."""
