"""Photographs of annotated people, in FHIBE's layout or COCO's."""
