"""Makes tiny checkpoints, and the adapters, exports and chat templates that go with them."""
