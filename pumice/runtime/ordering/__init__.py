"""Orders a device's work across streams, by the bytes that each submission reads and writes."""
