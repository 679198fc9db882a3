"""Vulkan's driver. It is imported when a Vulkan device is first asked for."""
