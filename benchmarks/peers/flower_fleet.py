"""Synchronous rounds on Flower's fastest path, the legacy gRPC server, with no evaluation.

Run: python flower_fleet.py server PORT ROUNDS AGENTS, which prints "ready" and then the Unix time
at which each round closed, and python flower_fleet.py client PORT for each agent.
"""

import logging
import os
import sys
import time

os.environ |= {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1"}

import numpy as np
from flwr.common.logger import FLOWER_LOGGER

FLOWER_LOGGER.setLevel(logging.ERROR)
MEANS = np.array([0.0, 1.0])


def client(port):
    from flwr.client import NumPyClient, start_client

    random = np.random.default_rng()

    class Agent(NumPyClient):
        def fit(self, parameters, config):
            belief = parameters[0] - (random.normal() - MEANS) ** 2 / 2
            return [belief - np.logaddexp.reduce(belief)], 1, {}

    start_client(server_address=f"127.0.0.1:{port}", client=Agent().to_client(), insecure=True)


def server(port, rounds, agents):
    from flwr.common import ndarrays_to_parameters
    from flwr.server import ServerConfig, start_server
    from flwr.server.strategy import FedAvg

    closed = []

    class Pooling(FedAvg):
        def initialize_parameters(self, client_manager):
            print("ready", flush=True)
            return ndarrays_to_parameters([np.zeros(2)])

        def aggregate_fit(self, server_round, results, failures):
            closed.append(time.time())
            return super().aggregate_fit(server_round, results, failures)

    strategy = Pooling(fraction_evaluate=0, min_fit_clients=agents, min_available_clients=agents)
    start_server(server_address=f"127.0.0.1:{port}", config=ServerConfig(rounds), strategy=strategy)
    print(*closed)


if __name__ == "__main__":
    {"client": client, "server": server}[sys.argv[1]](*map(int, sys.argv[2:]))
