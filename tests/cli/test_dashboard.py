"""The page, in headless Chromium."""

import json

from harness import MODEL, ask, run, simulated, wait_for

HOSTILE = "</script><img src=x onerror=document.title=1>"


def texts(browser, selector):
    script = """return [...document.querySelectorAll(arguments[0])]
        .filter(e => e.offsetParent).map(e => e.textContent)"""
    return browser.execute_script(script, selector)


def expect(browser, selector, part):
    wait_for(lambda: part in "".join(texts(browser, selector)))


def test_the_page_explains_itself_fills_and_reconnects(browser, serve, tmp_path):
    flags = (*MODEL, "--state", tmp_path / "state")
    server = serve(*flags, "--http", ":0")
    browser.get(f"http://{server.http}/")
    expect(browser, "#empty", "ms, endpoint, load")
    ask(
        server.http,
        "/v1/records",
        simulated(tmp_path / "in.csv", 5000).read_text() + "1,/e0,1,NA\n",
    )
    expect(browser, "#rejects", "1 missing_value")
    assert len(texts(browser, "#entries button")) == 5 and texts(browser, "#scatter canvas")
    browser.find_element("id", "search").send_keys("E3")
    wait_for(lambda: len(texts(browser, "#entries button")) == 1)
    browser.find_element("css selector", "#entries button").click()
    expect(browser, "#title", "/e3")
    slope = ask(server.http, "/v1/snapshot?key.endpoint=/e3")["series"][0]["least_squares"][
        "coefficients"
    ][1]
    assert f"{slope:.4g}" in texts(browser, "#coefficients td")
    server.kill()
    expect(browser, "#status", "Reconnecting")
    serve(*flags, "--http", server.http)
    expect(browser, "#status", "Live")
    assert not [entry for entry in browser.get_log("browser") if entry["source"] == "javascript"]


def test_the_most_abnormal_of_10000_keys_comes_first(browser, web):
    server = web("--y", "y", "--by", "k", "--tau", "0.05,0.5,0.95")
    calm = "".join(f"1,k{k}\n" for _ in range(3) for k in range(10_000))
    ask(server.http, "/v1/records", "y,k\n" + calm + "".join(f"{3 ** i},k777\n" for i in range(15)))
    browser.get(f"http://{server.http}/")
    expect(browser, "#matches", "200 of 10,000")
    assert texts(browser, "#entries span")[0] == "k777" and texts(browser, "#entries .alarm")


def test_a_report_stands_alone_fits_a_phone_and_keeps_text_as_text(browser, tmp_path):
    records = "\n".join(
        json.dumps({"y": i % 7, "k": HOSTILE, "c": ["a", HOSTILE][i % 2]}) for i in range(99)
    )
    run(
        "replay",
        "-",
        "--y",
        "y",
        "--x",
        "c",
        "--by",
        "k",
        "--report",
        tmp_path / "r.html",
        input=records,
    )
    browser.set_window_size(400, 800)
    browser.get((tmp_path / "r.html").as_uri())
    expect(browser, "#title", HOSTILE)
    expect(browser, "#coefficients", "c=" + HOSTILE)
    assert browser.title == "tauline" and not browser.find_elements("tag name", "img")
    assert browser.execute_script("return document.body.scrollWidth <= innerWidth")
    browser.set_window_size(1280, 1000)


def test_the_demo_shows_its_incident(browser, serve):
    server = serve("demo", verbatim=True)
    wait_for(lambda: int(server.snapshot()["accepted"]) > 14_400)
    browser.get(f"http://{server.http}/")
    expect(browser, "#title", "/checkout")


def test_a_config_file_runs_several_models(browser, serve, tmp_path):
    config = tmp_path / "tauline.toml"
    config.write_text(
        """http = ":0"\ningest = ":0"\nsnapshots = ":0"\ntau = [0.5, 0.99]
        [models.web]\ny = "ms"\nx = ["load", "load^2"]\nno-intercept = true
        [models.disk]\ny = "bytes"\ntau = 0.9\n"""
    )
    server = serve("serve", "--config", config, verbatim=True)
    ask(server.http, "/v1/records", "ms,load\n1,2\n")
    ask(server.http, "/write?db=disk", "io bytes=7", status=204)
    assert server.snapshot()["series"][0]["terms"] == ["load", "load^2"]
    (quantile,) = ask(server.http, "/v1/snapshot?model=disk")["series"][0]["quantiles"]
    assert (quantile["tau"], quantile["value"]) == (0.9, 7)
    assert "'web', 'disk'" in ask(server.http, "/metrics?model=x", status=400)["error"]
    browser.get(f"http://{server.http}/?model=disk")
    expect(browser, "#title", "bytes")
    for text, cause in [
        ("[models.a]\ncolour = 1", "[models.a]"),
        ("\n= 1", "line 2"),
        ("", "no [models"),
    ]:
        config.write_text(text)
        assert cause in run("serve", "--config", config, status=2).stderr
