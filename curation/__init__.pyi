from .publish.upload import Publication as Publication
from .publish.upload import publish_to_hub as publish_to_hub
