import programs
import pytest


@pytest.fixture(scope="package")
def ollama(tmp_path_factory):
    with programs.Ollama(tmp_path_factory.mktemp("ollama")) as server:
        server.gguf = server.import_model()
        yield server


@pytest.fixture(scope="package")
def llama_server(ollama):
    with programs.LlamaServer(ollama.gguf) as server:
        yield server
