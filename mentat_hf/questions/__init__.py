"""What is asked: MENTAT, EthicsMH, banks, attributes and designs."""
