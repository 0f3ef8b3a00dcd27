import json

import pytest


@pytest.fixture(params=["upload", "stored"])
def send(request, client):
    """Fit a file, directly or by way of a stored dataset; check the status, and return the answer."""

    def send(content, status=200, path="regression/ols", read=None, **fields):
        files, options = {"data": ("table", content)}, {"read": json.dumps(read)} if read else {}
        if request.param == "stored":
            response = client.post("/v1/datasets", files=files, data=options)
            if response.status_code == 201:
                response = client.post(f"/v1/{path}", json={"data": response.json()["id"], **fields})
        else:
            form = {name: value if isinstance(value, str) else json.dumps(value) for name, value in fields.items()}
            response = client.post(f"/v1/{path}", files=files, data=form | options)
        assert response.status_code == status, response.text
        return response.json()

    return send
