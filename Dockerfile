# The runtime of the baselines, for a host without bubblewrap. The harness mounts its own library into it.
#     docker build -t advarena-runtime - < Dockerfile
FROM docker.io/library/python:3.14-slim
RUN pip install --no-cache-dir boltons numpy pillow pydantic safetensors scipy timm==1.1.0 torch==2.16.0 torchvision==0.29.2
