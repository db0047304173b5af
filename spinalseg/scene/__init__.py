"""MRML nodes to and from our types. Only the main thread may call these."""
