"""Carries an earlier release's categories into a build, under the names of `taxonomy.path` where that is set too."""

from collections import defaultdict

from gist_data.errors import GistError
from gist_data.taxonomy.model import Taxonomy


def renamed(kept: Taxonomy, edited: Taxonomy) -> Taxonomy:
    """Returns the edited taxonomy, in which an id with no centre holds the items that it held before."""
    old_ids = {category.name.casefold(): category.id for category in kept.categories}
    old_centres = defaultdict(list)
    for centre in kept.centres:
        old_centres[centre.category_id].append(centre)
    for category in edited.categories:
        if old_ids.get(category.name.casefold(), category.id) != category.id:
            raise GistError(
                f"taxonomy.path gives '{category.name}' the id {category.id}, and taxonomy.keep's release gave it "
                f"{old_ids[category.name.casefold()]}. Restore the ids, or remove taxonomy.keep."
            )
    same_name = {category.id for category in edited.categories if category.name.casefold() in old_ids}
    same_centre = {
        centre.category_id
        for centre in edited.centres
        if any(centre.vector.tolist() == old.vector.tolist() for old in old_centres[centre.category_id])
    }
    if 2 * len(same_name | same_centre) < len(kept.ids & edited.ids):
        raise GistError(
            "taxonomy.path has another name and centre for most ids of taxonomy.keep's release, so it looks like "
            "another taxonomy. Edit the file that `gist-data taxonomy --out` writes, or remove taxonomy.keep."
        )
    without_centres = edited.ids - {centre.category_id for centre in edited.centres}
    inherited = [centre for centre in kept.centres if centre.category_id in without_centres]
    return Taxonomy(edited.categories, [*edited.centres, *inherited])
