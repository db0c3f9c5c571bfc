"""Traces the clients of model providers, without importing their packages."""
