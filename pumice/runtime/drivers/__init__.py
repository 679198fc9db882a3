"""One driver for each kind of hardware, behind the protocol in `driver.py`."""
