"""The devices that are only read: GELLO leaders, and i2rt's teaching handle."""
