FROM python:3.12-slim

COPY pyproject.toml README.md /src/
COPY estimators /src/estimators
COPY service /src/service
RUN pip install --no-cache-dir "/src[postgres,dask,images]" \
    && useradd --system --uid 10001 --no-create-home estimand \
    && install --directory --owner estimand --mode 700 /data

# Kernels are compiled for the processor at hand, so their cache lives with the data and not in the image.
# The server limits its own BLAS threads; the variable is for Dask's workers.
ENV ESTIMAND_DATA_DIR=/data \
    ESTIMAND_HOST=0.0.0.0 \
    NUMBA_CACHE_DIR=/data/compiled \
    OPENBLAS_NUM_THREADS=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=90s \
    CMD ["python", "-c", "import http.client as h, os, sys; p = os.environ.get('ESTIMAND_PORT', ''); c = h.HTTPConnection('127.0.0.1', int(p) if p.isdigit() else 8000); c.request('GET', '/ready'); sys.exit(c.getresponse().status != 200)"]
CMD ["estimand", "serve"]
