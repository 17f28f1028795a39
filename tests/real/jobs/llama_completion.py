"""Starts llama-server and has it generate a few tokens: llama_completion.py COMMAND..."""

import sys

from local_server import Server

with Server([*sys.argv[1:], "--host", "127.0.0.1"], ready="/health") as server:
    answer = server.ask(
        "/completion", {"prompt": "Once upon a time", "n_predict": 8, "temperature": 0}
    )
    print("tokens generated:", answer["tokens_predicted"])
