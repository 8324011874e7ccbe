FROM python:3.13-slim AS build
WORKDIR /source
RUN python -m venv /opt/waypost
COPY requirements.txt .
RUN /opt/waypost/bin/pip install --no-cache-dir -r requirements.txt
COPY . .
RUN /opt/waypost/bin/pip install --no-cache-dir --no-deps .

FROM python:3.13-slim
RUN useradd --uid 10001 waypost && install -d -o waypost -m 700 /data
COPY --from=build /opt/waypost /opt/waypost
ENV PATH=/opt/waypost/bin:$PATH WAYPOST_HOME=/data
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["waypost"]
CMD ["serve", "--bind", "0.0.0.0:8000"]
