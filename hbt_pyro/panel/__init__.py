"""What a panel's ratings say about its questions and its raters, beside the labels."""
