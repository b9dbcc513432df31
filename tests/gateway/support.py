# Only ever the value of a header.
PAGE = "https://app.example"


def problem(response):
    """The status, code and field of what must be a problem document."""
    assert response.headers["content-type"] == "application/problem+json", response.text[:500]
    document = response.json()
    assert document["status"] == response.status_code
    assert document["title"]
    assert document["detail"].startswith(document.get("field", ""))
    return document["status"], document["code"], document.get("field")


def said(content, id_="m1"):
    return {"id": id_, "role": "user", "content": content}


def run_input(**changes):
    return {"threadId": "t", "runId": "r", "messages": [said("hello")]} | changes
