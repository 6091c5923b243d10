import os

# Once imported, ONNX Runtime would store a device id and report to its maker. Every process of ours passes here first.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
