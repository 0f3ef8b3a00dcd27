"""Inside the process that draws images. It imports none of the estimators, so that it starts quickly."""

SVG, PNG, PDF = "image/svg+xml", "image/png", "application/pdf"


def paint(spec: str, kind: str) -> bytes:
    import vl_convert

    if kind == PDF:
        return vl_convert.vegalite_to_pdf(spec, allowed_base_urls=[])
    if kind == PNG:
        return vl_convert.vegalite_to_png(spec, scale=2, allowed_base_urls=[])
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode()
