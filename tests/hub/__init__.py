WITHOUT_TORCH = "import os, sys; os.environ['USE_TORCH'] = '0'; sys.modules['transformers.pipelines'] = None\n"
"""Opens a child process's code. datasets and evaluate would spend most of its time on importing torch."""
