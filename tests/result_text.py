"""The text of a result, on one line, so that assertions do not depend on line breaks."""


def get_short_text(result):
    return " ".join(str(result).split())


def get_verbose_text(result):
    return " ".join(result.renderer.render_text(result.summary, verbose=True).split())
