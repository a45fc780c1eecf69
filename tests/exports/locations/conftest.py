from tests.support.remotes import (  # noqa: F401
    local_place,
    s3_place,
    s3_server,
    sftp_place,
    sftp_server,
)
