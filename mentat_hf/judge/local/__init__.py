"""The judge that needs no key: entailment, similarity and shared words. It is a screen."""
