"""MENTAT's loading script, for datasets 3.x. It needs the mentat-hf package, which holds the builder.

datasets 4 and later refuse scripts: there, `import mentat_hf` makes `load_dataset("mentat")` work.
"""

from mentat_hf.hub import builder


class Mentat(builder.Mentat):
    pass
