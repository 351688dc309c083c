import asyncio
import http.client
import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from libretranslatepy import LibreTranslateAPI
from playwright.sync_api import expect

from zhuyi.server import queue

CAT = {"q": "我喜欢猫。", "source": "zh", "target": "en"}


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    folder: Path

    def connect(self):
        return http.client.HTTPConnection(self.url.split("/")[2], timeout=60)

    def call(self, path, body=None, **headers):
        connection = self.connect()
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request(
            "GET" if body is None else "POST",
            path,
            content,
            {name.replace("_", "-"): value for name, value in headers.items()},
        )
        response = connection.getresponse()
        return response.status, json.load(response)


@contextmanager
def running(folder, *options):
    command = [sys.executable, "-m", "zhuyi", "serve", "--port", "0", *options]
    with subprocess.Popen(
        command, cwd=folder, stderr=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:
        try:
            yield Server(process, next(line for line in process.stderr if "http://" in line).split()[-1], folder)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("served")).joinpath("words.tsv").write_text("good\t2\nbad\t-2\n")
    with running(folder, "--glossary", "terms.csv", "--memory", "past.tmx", "--lexicon", "words.tsv") as started:
        yield started


def test_a_real_libretranslate_client(server):
    client = LibreTranslateAPI(server.url)
    assert client.translate("我喜欢猫。", "zh", "en") == "I like cats."
    assert "圖書館" in client.translate("They are reading in the library.", "en", "zh-Hant")
    assert client.languages() == [
        {"code": "zh", "name": "Chinese", "targets": ["en"]},
        {"code": "en", "name": "English", "targets": ["zh", "zh-Hant"]},
        {"code": "zh-Hant", "name": "Traditional Chinese", "targets": []},
    ]


def test_lists_detection_alternatives_and_html(server):
    _, found = server.call("/translate", {"q": ["我喜欢猫。", ""], "source": "auto", "target": "en", "alternatives": 2})
    assert found["translatedText"] == ["I like cats.", ""]
    assert found["detectedLanguage"][0] == {"confidence": 100, "language": "zh"}
    assert list(map(len, found["alternatives"])) == [2, 0]
    html = CAT | {"q": "<p>我喜欢<b>猫</b>。</p>", "source": "zh-Hans", "format": "html"}
    assert server.call("/translate", html) == (200, {"translatedText": "<p>I like <b>cats</b>.</p>"})
    form = "".join(
        f'--x\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n' for name, value in CAT.items()
    )
    found = server.call("/translate", f"{form}--x--\r\n".encode(), content_type="multipart/form-data; boundary=x")
    assert found == (200, {"translatedText": "I like cats."})


def test_the_other_endpoints(server):
    assert server.call("/health") == (200, {"status": "ok"})
    assert [each["label"] for each in server.call("/classify", {"q": ["good", "not good"]})[1]] == [
        "positive",
        "negative",
    ]
    assert server.call("/explain", {"q": "我喜欢猫。"})[1]["trace"]["output"] == "I like cats."
    assert set(server.call("/openapi.json")[1]["paths"]) >= {"/translate", "/classify", "/explain", "/glossary"}


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        ({"q": "猫"}, {}, 400),
        (CAT | {"target": "fr"}, {}, 400),
        (CAT | {"q": "\ud800"}, {}, 400),
        (CAT | {"format": "pdf"}, {}, 400),
        ("[" * 100_000, {}, 400),
        (CAT | {"q": "a" * 100_001}, {}, 413),
        (b"", {"content_length": "2000000"}, 413),
        (CAT, {"origin": "https://other.example"}, 403),
        (CAT, {"origin": "null"}, 403),
        (CAT, {"host": "other.example"}, 403),
        (CAT, {"sec_fetch_site": "cross-site"}, 403),
    ],
    ids=lambda value: str(value)[:30].encode("ascii", "replace").decode(),
)
def test_refusals(server, body, headers, status):
    found, answer = server.call("/translate", body, **headers)
    assert (found, list(answer)) == (status, ["error"])


def test_a_request_cannot_name_a_file_or_a_model(server):
    (server.folder / "other.tsv").write_text("猫\tsecret\n", "utf-8")
    named = CAT | {"glossary": "other.tsv", "memory": "other.tsv", "model": "org/model"}
    assert server.call("/translate", named)[1] == {"translatedText": "I like cats."}


def test_each_of_many_clients_gets_its_own_answer(server):
    with ThreadPoolExecutor(32) as pool:
        answers = pool.map(
            lambda n: server.call("/translate", CAT | {"q": f"我的号码是{n}。"})[1], range(7700100, 7700200)
        )
        assert all(str(n) in answer["translatedText"] for n, answer in enumerate(answers, 7700100))


def test_waiting_requests_share_a_batch_but_not_a_fault_and_too_many_are_refused(monkeypatch):
    monkeypatch.setattr(queue, "MOST_REQUESTS", 3)
    batches, may_go_on = [], threading.Event()

    def work(texts):
        batches.append(texts)
        may_go_on.wait()
        return [str(int(text)) for text in texts]

    async def clients():
        waiting = queue.Queue()
        first = asyncio.create_task(waiting.results("kind", work, ["1"]))
        while not batches:
            await asyncio.sleep(0.001)
        later = asyncio.gather(*(waiting.results("kind", work, [text]) for text in "2x34"), return_exceptions=True)
        await asyncio.sleep(0)
        may_go_on.set()
        return [await first, *await later]

    with ThreadPoolExecutor(1) as apart:  # The browser's own event loop may be running in this thread.
        found = [
            each if isinstance(each, list) else type(each) for each in apart.submit(asyncio.run, clients()).result()
        ]
    assert found == [["1"], ["2"], ValueError, ["3"], queue.QueueFullError]
    assert batches[1] == ["2", "x", "3"]


def test_the_workbench(server, browser):
    page, problems = browser.new_page(), []
    page.on("request", lambda request: request.url.startswith(server.url) or problems.append(request.url))
    page.on("console", lambda message: message.type != "error" or problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    expect.set_options(timeout=30_000)
    page.goto(server.url)
    page.get_by_label("Type a sentence").fill("他喜欢狗。")
    expect(page.locator(".output")).to_contain_text("dog")
    expect(page.locator(".steps-card .key").first).to_be_visible()

    (server.folder / "terms.csv").write_text("鸟,fowl\n", "utf-8")  # An edit from outside.
    page.get_by_label("Term", exact=True).fill("狗")
    page.get_by_label("Its translation").fill("<i>hounds")
    page.get_by_role("button", name="Add").click()
    expect(page.locator(".output")).to_contain_text("<i>hounds")
    assert (server.folder / "terms.csv").read_text("utf-8") == "鸟,fowl\n狗,<i>hounds\n"
    page.get_by_label("The right translation").fill("He is a dog person.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".entry .badge")).to_have_text("Exact match")
    assert "<seg>He is a dog person.</seg>" in (server.folder / "past.tmx").read_text("utf-8")

    page.get_by_role("link", name="中文").click()
    page.get_by_label("源语言").select_option(label="分类器")
    page.get_by_label("输入一句话").fill("not bad")
    expect(page.locator(".chosen .token")).to_have_text("positive")
    page.get_by_role("link", name="API").click()
    expect(page.locator("h2").first).to_have_text("POST /translate")
    page.close()
    assert problems == []


def test_beyond_loopback_there_must_be_a_key(cli):
    assert "--api-key" in cli("serve", "--host", "0.0.0.0").err


def test_a_key_is_asked_for_no_text_is_logged_and_shutdown_finishes_what_was_accepted(tmp_path):
    with running(tmp_path, "--api-key", "sesame") as server:
        assert [server.call(path, CAT)[0] for path in ("/translate", "/explain", "/memory", "/classify")] == [403] * 4
        assert server.call("/translate?q=private", CAT, authorization="Bearer sesame")[0] == 200
        connection, texts = server.connect(), [f"我有{n}本书。" for n in range(300)]
        connection.request("POST", "/translate", json.dumps(CAT | {"q": texts, "api_key": "sesame"}))
        server.call("/health")  # By its answer, the request before it has been read.
        server.process.send_signal(signal.SIGTERM)
        assert len(json.load(connection.getresponse())["translatedText"]) == 300
        assert server.process.communicate(timeout=60) == ("", "")


def test_workbench_asks_for_languages_when_there_is_no_default_direction(tmp_path, random_model, browser):
    with running(tmp_path, "-m", random_model("nllb").folder, "--beam", "1") as server:
        assert server.call("/explain", {"q": "Water"})[0] == 400
        page = browser.new_page()
        page.goto(server.url)
        page.get_by_label("Type a sentence").fill("Water")
        page.get_by_label("From", exact=True).select_option("eng_Latn")
        expect(page.get_by_role("alert")).to_have_text("Choose the two languages above.")
        page.get_by_label("Into", exact=True).select_option("deu_Latn")
        expect(page.locator(".steps-card .key").first).to_be_visible(timeout=30_000)
        page.close()
