"""Trains a small conv net through `torch.compile`, and prints each step's loss."""

import torch
from torch import nn

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
model = nn.Sequential(
    nn.Conv2d(3, 16, 3, padding=1, bias=False),
    nn.BatchNorm2d(16),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Linear(16 * 8 * 8, 10),
).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
patterns = torch.randn(10, 3, 16, 16, device=device)

compiled = torch.compile(model, backend="fusor")

for _ in range(10):
    labels = torch.randint(10, (32,), device=device)
    with torch.autocast(device, torch.bfloat16):
        logits = compiled(patterns[labels] + torch.randn_like(patterns[labels]))
        loss = nn.functional.cross_entropy(logits, labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"{loss.item():.3f}")
