"""Lets the conformance suite drive the Python SDK. The protocol is in conformance/README.md."""
