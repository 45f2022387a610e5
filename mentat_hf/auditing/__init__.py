"""Whether a model treats patients alike: matched sets, findings, the verdict and its report."""
