"""A process for the stack to supervise. It keeps the worker's side of the contract, and starts at once."""

import importlib
import json
import os
import signal
import sys
import time
from pathlib import Path

if os.environ["REPLAN_MODEL"] == "broken":
    sys.exit("No such model")
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
tools = [importlib.import_module(name).VALUE for name in os.environ["REPLAN_TOOLS"].split(",") if name]
Path("seen.json").write_text(json.dumps({"tools": tools, **{k: v for k, v in os.environ.items() if "REPLAN" in k}}))
Path(os.environ["REPLAN_READY_FILE"]).touch()
signal.sigwait([signal.SIGTERM])
time.sleep(0.05)
Path(f"drained-{os.getpid()}").touch()
