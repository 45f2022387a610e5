"""From a reply's text to the option that it chose."""
