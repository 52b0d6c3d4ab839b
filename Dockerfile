FROM python:3.15-slim-trixie AS build
WORKDIR /src
RUN python -m venv --without-pip /opt/stream-devig
# The dependencies get a layer of their own, which a change to the code leaves cached.
COPY pyproject.toml constraints.txt ./
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > requirements.txt \
    && python -m pip --python /opt/stream-devig/bin/python install --no-cache-dir --no-compile \
        --constraint constraints.txt --requirement requirements.txt \
    && find /opt/stream-devig -type d -name tests -prune -exec rm -r {} +
COPY README.md ./
COPY stream_devig stream_devig
RUN python -m pip --python /opt/stream-devig/bin/python install --no-cache-dir --no-deps .
COPY deploy/image/warm_up.py ./
RUN NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=/opt/stream-devig/compiled \
    /opt/stream-devig/bin/python -I warm_up.py

FROM python:3.15-slim-trixie
COPY --from=build /opt/stream-devig /opt/stream-devig
COPY deploy/image/stream-devig /usr/local/bin/stream-devig
# Code for the generic CPU runs on any machine of the image's architecture, not just the builder.
ENV NUMBA_CPU_NAME=generic STREAM_DEVIG_HOST=0.0.0.0
USER 10001:10001
EXPOSE 8000 9464 9465 9466
ENTRYPOINT ["stream-devig"]
CMD ["run"]
