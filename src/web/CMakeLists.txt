inquest_directory(web USES http slo table)
inquest_page(web page_html src)
