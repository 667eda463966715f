"""The types of what the client returns. The HTTP API's schemas and docs/reference.md are made from them."""
