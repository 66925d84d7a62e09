"""One training step of ResNet-50 on random data: a model to capture a cuDNN log from (docs/importing.md).

Needs PyTorch and torchvision with CUDA. It downloads nothing.
"""

import argparse

import torch
import torchvision


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=32)
    batch = parser.parse_args().batch
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device")

    torch.manual_seed(0)
    # Autotuning would log every candidate plan as an execution, and inflate the counts of calls.
    torch.backends.cudnn.benchmark = False
    model = torchvision.models.resnet50(weights=None).to("cuda", memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    images = torch.randn(batch, 3, 224, 224, device="cuda").to(memory_format=torch.channels_last)
    labels = torch.randint(1000, (batch,), device="cuda")

    with torch.autocast("cuda", dtype=torch.float16):
        loss = torch.nn.functional.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    torch.cuda.synchronize()
    print(f"loss {loss.item():.3f} with cuDNN {torch.backends.cudnn.version()}")


if __name__ == "__main__":
    main()
