"""An index of images: searching them, and naming them again without their pixels."""
