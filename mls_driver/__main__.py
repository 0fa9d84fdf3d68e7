"""`python -m mls_driver`."""

from mls_driver.cli.main import main

main()
