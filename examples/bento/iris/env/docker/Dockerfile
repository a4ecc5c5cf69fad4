# BentoML generates this file. This one has the same shape, and asks of its base only Python and bash.
ARG BASE_IMAGE=python:3.11-slim
FROM ${BASE_IMAGE} AS base-container

ARG BENTO_USER=bentoml
ARG BENTO_USER_UID=1034
ARG BENTO_USER_GID=1034
ARG BENTO_PATH=/home/bentoml/bento
RUN echo "$BENTO_USER:x:$BENTO_USER_GID:" >> /etc/group \
 && echo "$BENTO_USER:x:$BENTO_USER_UID:$BENTO_USER_GID::/home/bentoml:/bin/bash" >> /etc/passwd \
 && mkdir -p "$BENTO_PATH" \
 && chown -R "$BENTO_USER_UID:$BENTO_USER_GID" /home/bentoml

ARG IRIS_DIGITS=3
ENV IRIS_DIGITS=$IRIS_DIGITS \
    PYTHONUNBUFFERED=1 \
    BENTO_PATH=$BENTO_PATH \
    BENTOML_HOME=/home/bentoml/ \
    BENTOML_HF_CACHE_DIR=$BENTO_PATH/hf-models \
    BENTOML_CONTAINERIZED=true
WORKDIR $BENTO_PATH

ARG PIP_INDEX_URL
ARG PIP_TRUSTED_HOST
COPY env/python env/python
RUN python3 -m pip install --no-cache-dir --disable-pip-version-check -r env/python/requirements.txt

COPY --chown=$BENTO_USER_UID:$BENTO_USER_GID . ./
RUN chmod +x env/docker/entrypoint.sh
EXPOSE 3000
EXPOSE 3001
USER bentoml
ENTRYPOINT ["/home/bentoml/bento/env/docker/entrypoint.sh"]
