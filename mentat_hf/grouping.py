# MOVED
from hbt_pyro.tables import grouped  # noqa: F401
