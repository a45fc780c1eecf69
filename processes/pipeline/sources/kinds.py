from processes.pipeline.context import Work
from processes.pipeline.sources.contract import Feed
from processes.pipeline.sources.files import FileFeed
from processes.pipeline.sources.keyed_query import RowFeed
from processes.pipeline.sources.query import QueryFeed
from processes.pipeline.sources.topic import TopicFeed


def source_for(work: Work) -> Feed:
    """Picks the source for the project's kind of input."""
    source = work.memory.source
    if source.path:
        return FileFeed(work)
    if source.topic:
        return TopicFeed(work)
    return RowFeed(work) if source.key or source.items_per_run else QueryFeed(work)
