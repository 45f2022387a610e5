"""What earlier releases stored, in today's formats. No other module knows of an old format.

Each step takes JSON data and gives JSON data, and is the `upgrade` of a `Format`.
"""
