import json


async def test_the_password_of_a_secret_url_reaches_no_log_or_prompt_when_a_command_prints_it_alone(engines):
    await engines.start(secrets={"DB": "postgresql://app:%21Plum%2FTart%5E9%204%24@db.test/shop"})
    script = "import os, urllib.parse as u; print(u.unquote(u.urlsplit(os.environ['DB']).password))"
    command = f'word=$(python3 -c "{script}"); printf "plain %s, quoted %q." "$word" "$word"; false'
    node = {"id": "a", "run": command, "secrets": ["DB"], "ensures": [{"file": "a.txt", "contains": "made"}]}
    summary = await engines.run({"nodes": [node]})
    for text in (json.dumps(await engines.client.logs(summary["id"], "a")), engines.model.prompts[0]):
        assert "plain ***, quoted ***." in text and "Plum" not in text
