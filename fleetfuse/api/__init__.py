"""The functions behind the commands. Import them from `fleetfuse` itself."""

import os

FilePath = str | os.PathLike[str]
