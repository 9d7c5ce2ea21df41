"""Opens a bundle: `bundle_file` checks the files on disk, and `session` loads them."""
