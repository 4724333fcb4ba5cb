"""A Prometheus config that scrapes this exporter."""

from exporter.config.addresses import split_listen
from exporter.config.settings import Settings
from exporter.generate.templating import render
from exporter.generate.tokens import fill


def prometheus(settings: Settings) -> str:
    host, port = split_listen(settings.listen)
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    labels = dict(settings.alerts.selector)  # the rules see only series that have these
    return render(
        "prometheus.yaml",
        job=labels.pop("job", "corespeed"),
        interval=fill("${span 30s}", settings.alerts),
        target=f"[{host}]:{port}" if ":" in host else f"{host}:{port}",
        labels=labels,
        has_web_config=bool(settings.web_config_file),
    )
