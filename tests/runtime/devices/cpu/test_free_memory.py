from workbench.runtime.devices.cpu import free_memory


def test_a_container_limit_counts_and_its_page_cache_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(free_memory, "_CONTAINER", tmp_path)
    (tmp_path / "memory.stat").write_text("anon 300\nfile 600\n")
    (tmp_path / "memory.max").write_text("1000\n")
    assert free_memory.free_memory() == 700
    (tmp_path / "memory.max").write_text("max\n")
    assert free_memory.free_memory() > 10**6
