SELECT CASE
    WHEN sum(cents) = :'before'::numeric * 100 THEN 'The totals agree.'
    ELSE format('The total was %s, and is now %s cents.', :'before', sum(cents))
END
FROM products;
