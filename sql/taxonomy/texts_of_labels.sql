-- One row a sampled text of the catalogue, with its label. The largest labels get an equal part of the sample each.
with texts as (
    select
        item_text,
        lower(source_category) as label,
        min(source_category) as spelling
    from items
    where item_text is not null and source_category is not null
    group by item_text, lower(source_category)
),

largest as (
    select
        label,
        $items / least(count(*) over (), $labels) as texts_each
    from texts
    group by label
    order by count(*) desc, label asc
    limit $labels
)

select
    texts.item_text,
    texts.label,
    texts.spelling
from texts
inner join largest on texts.label = largest.label
qualify row_number() over (partition by texts.label order by md5(texts.item_text)) <= largest.texts_each
order by texts.label, texts.item_text
