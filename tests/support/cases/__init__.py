"""The calls that every wrapper must pass, and the bundles that they run on."""
