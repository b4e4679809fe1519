"""The HTTP server behind nginx, and in a browser that comes from another site."""

import http.client
import json
import socket
import ssl
import subprocess

import pytest
from harness import ask, certificate, wait_for

CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
  access_log off;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  server {{
    listen 127.0.0.1:{tls} ssl;
    listen 127.0.0.1:{plain};
    ssl_certificate own.pem;
    ssl_certificate_key own.key;
    location / {{ proxy_pass http://{upstream}; {directives} }}
    location /link {{ default_type text/html; return 200 '<a href="http://{upstream}/">go</a>'; }}
  }}
}}
"""
SETUPS = {
    "default": "",
    "host": "proxy_set_header Host $host;",
    "usual": "proxy_http_version 1.1; proxy_set_header Host $http_host;"
    "proxy_set_header X-Forwarded-Proto $scheme;",
}
# Chromium takes any name under localhost for loopback, and the server does not.
NAME = "tauline.localhost"
POST = """
const done = arguments[1];
fetch(arguments[0], {method: 'POST', body: 'y\\n1\\n'}).then(r => done(r.status), () => done(0));
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(params=SETUPS)
def proxied(request, web, tmp_path):
    server = web("--y", "y", "--interval", "50ms")
    server.tls, server.plain, server.setup = free_port(), free_port(), request.param
    certificate(tmp_path, "own")
    (tmp_path / "nginx.conf").write_text(
        CONFIG.format(
            tls=server.tls,
            plain=server.plain,
            upstream=server.http,
            directives=SETUPS[server.setup],
        )
    )
    with subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            wait_for(lambda: listens(server.tls), 10)
            yield server
        finally:
            nginx.terminate()


def test_programs_can_write_read_and_stream_through_nginx(proxied, tmp_path):
    context = ssl.create_default_context(cafile=tmp_path / "own.pem")
    connection = http.client.HTTPSConnection("127.0.0.1", proxied.tls, context=context, timeout=10)

    def response(method, path, body=None):
        connection.request(method, path, body, {"Host": "tauline.example"})
        return connection.getresponse()

    assert json.load(response("POST", "/v1/records", "y\n1\n"))["accepted"] == "1"
    assert b"tauline_mean{} 1" in response("GET", "/metrics").read()
    events = response("GET", "/v1/stream")
    connection.sock.settimeout(2)
    assert json.loads(events.readline()[6:])["accepted"] == "1"


def test_a_browser_can_use_its_own_origin_and_links_but_no_other(proxied, browser):
    browser.execute_cdp_cmd("Security.setIgnoreCertificateErrors", {"ignore": True})
    browser.get(f"https://{NAME}:{proxied.tls}/healthz")
    assert browser.execute_async_script(POST, "/v1/records") == 200
    browser.get(f"http://other.localhost:{proxied.plain}/link")
    for target in (f"https://{NAME}:{proxied.tls}", f"http://{proxied.http}"):
        assert browser.execute_async_script(POST, target + "/v1/records") == 0
    browser.find_element("tag name", "a").click()
    wait_for(lambda: "tauline" in browser.title, 10)
    assert proxied.snapshot()["accepted"] == "1"


@pytest.mark.parametrize("proxied", ["host", "usual"], indirect=True)
def test_a_rebound_name_cannot_pass_for_a_proxy_or_go_through_one(proxied):
    browser = {"Host": "rebound.example", "Connection": "keep-alive", "Accept-Language": "en"}
    forged = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "localhost"}
    for address in (proxied.http, f"127.0.0.1:{proxied.plain}"):
        ask(address, "/v1/snapshot", None, browser | forged, status=403)
        origin = {"Origin": "http://rebound.example"}
        ask(address, "/v1/records", "y\n1\n", browser | forged | origin, status=403)
