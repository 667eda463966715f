import os.path

__all__ = ["page_url"]


def page_url(page, site):
    """The URL path of a page in the site's folder."""
    inside = os.path.relpath(page, site)
    return "/" + inside
