import sys
from pathlib import Path

from dashboards.history import history
from dashboards.overview import overview
from dashboards.parts import to_json
from dashboards.principal import principal

folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
for name, board in {"overview": overview(), "principal": principal(), "history": history()}.items():
    (folder / f"{name}.json").write_text(to_json(board))
