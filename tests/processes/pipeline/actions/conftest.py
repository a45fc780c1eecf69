from tests.support.receivers import closed_port, smtp, web  # noqa: F401
from tests.support.remotes import (  # noqa: F401
    local_place,
    place,
    remote_place,
    s3_place,
    s3_server,
    sftp_place,
    sftp_server,
)
