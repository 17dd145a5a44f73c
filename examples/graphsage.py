"""Trains a small GraphSAGE on mini-batches that Lamella samples and reads.

    python examples/graphsage.py [--device cuda] [--nodes 200000] [--epochs 3]

The graph is made up: nodes mostly link within their class, and their features are so noisy that a
node's class shows only in its neighbourhood.
"""

import argparse
import tempfile
from itertools import pairwise
from pathlib import Path

import lamella
import torch
from torch import nn

CLASSES, FEATURES, HIDDEN, DEGREE = 8, 32, 64, 20
NOISE, STRAY_EDGES = 6.0, 0.2
FANOUT = (10, 10)


class GraphSage(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes = pairwise((FEATURES, HIDDEN, CLASSES))
        self.layers = nn.ModuleList(nn.Linear(2 * before, after) for before, after in sizes)

    def forward(self, features: torch.Tensor, blocks: list[lamella.Block]) -> torch.Tensor:
        for layer, block in zip(self.layers, blocks, strict=True):
            indices, offsets = torch.from_dlpack(block.indices), torch.from_dlpack(block.offsets)
            neighbours = nn.functional.embedding_bag(
                indices, features, offsets, mode="mean", include_last_offset=True
            )
            features = layer(torch.cat([features[: block.num_dst], neighbours], dim=1))
            features = features if layer is self.layers[-1] else features.relu()
        return features


def make_edges(nodes: int, device: str) -> dict[str, torch.Tensor]:
    """Node N is in class N % CLASSES."""
    target = torch.randint(nodes, (nodes * DEGREE,), device=device)
    stranger = torch.randint_like(target, nodes // CLASSES * CLASSES)
    classmate = stranger // CLASSES * CLASSES + target % CLASSES
    is_stray = torch.rand(len(target), device=device) < STRAY_EDGES
    return {"source": torch.where(is_stray, stranger, classmate), "target": target}


def train(nodes: int, epochs: int, device: str, folder: Path) -> list[float]:
    """Gives each epoch's mean loss."""
    torch.manual_seed(0)
    edges, labels = make_edges(nodes, device), torch.arange(nodes, device=device) % CLASSES
    centres = torch.randn(CLASSES, FEATURES, device=device)
    features = centres[labels] + NOISE * torch.randn(nodes, FEATURES, device=device)
    model = GraphSage().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    means = []
    for epoch in range(epochs):
        lamella.sample(
            edges,
            folder,
            source="source",
            target="target",
            seeds=torch.randperm(nodes)[: nodes // 4],
            fanout=FANOUT,
            seed=epoch,
            device=device,
            overwrite=True,
            no_sync=True,
        )
        losses = []
        for input_nodes, output_nodes, blocks in lamella.blocks(folder, device=device):
            scores = model(features[torch.from_dlpack(input_nodes)], blocks)
            loss = nn.functional.cross_entropy(scores, labels[torch.from_dlpack(output_nodes)])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        means.append(torch.stack(losses).mean().item())
        print(f"epoch {epoch + 1}: loss {means[-1]:.3f} over {len(losses)} mini-batches")
    return means


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda" if lamella.device_count() else "cpu")
    parser.add_argument("--nodes", type=int, default=200_000)
    parser.add_argument("--epochs", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        train(arguments.nodes, arguments.epochs, arguments.device, Path(folder) / "samples")


if __name__ == "__main__":
    main()
