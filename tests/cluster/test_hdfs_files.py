from tests.remote.contract import StoreContract


class TestHdfs(StoreContract):
    pass
