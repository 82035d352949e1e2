"""The `erm-dual` command."""
